from defaults import with_defaults

assert with_defaults({"a": 0}, {"a": 1, "b": 2}) == {"a": 0, "b": 2}
