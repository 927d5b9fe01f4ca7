from headers import parse_header, parse_headers


def test_two_headers():
    assert parse_headers("Accept: text/html\nAge: 3") == {"accept": "text/html", "age": "3"}


def test_host():
    assert parse_header("Host: localhost:8080") == ("host", "localhost:8080")
