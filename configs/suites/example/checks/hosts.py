from hosts import bare_host

assert bare_host("www.www.example") == "www.example"
assert bare_host("w.example") == "w.example"
