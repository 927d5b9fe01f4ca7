"""The program behind `toy.Toy`. It imports as little as it can, since it starts thousands of times."""

import _ast
import marshal
import os
import sys

RUNNING, UPDATED = [""], os.environ.get("TOY_UPDATE", "").splitlines()


def assert_equal(left, right):
    if left != right:
        raise AssertionError(f"assert {left!r} == {right!r}")


class SnapshotError(AssertionError):
    pass


def snapshot(name, value):
    file = f"__snapshots__/{name}"
    if RUNNING[0] in UPDATED:
        with open(file, "w") as stored, open(f"{os.environ['TOY_FOLDER']}/snapshots", "a") as named:
            stored.write(f"{value}\n")
            named.write(f"{file}\n")
    with open(file) as stored:
        if (expected := stored.read()) != f"{value}\n":
            raise SnapshotError(f"Expected: {expected}Received: {value}")


def load(file):
    """The file's names. As under pytest, a failed `assert a == b` in a function tells both values."""
    with open(file, "rb") as source:
        tree = compile(source.read(), os.path.abspath(file), "exec", _ast.PyCF_ONLY_AST)
    for function in (node for node in tree.body if isinstance(node, _ast.FunctionDef)):
        function.body = [with_values(statement) for statement in function.body]
    names = {"__name__": os.path.basename(file)[:-3], "__file__": os.path.abspath(file)}
    names |= {"_assert_equal": assert_equal, "snapshot": snapshot}
    exec(compile(tree, os.path.abspath(file), "exec"), names)
    return names


def with_values(statement):
    test = statement.test if isinstance(statement, _ast.Assert) and not statement.msg else None
    if not isinstance(test, _ast.Compare) or [type(each) for each in test.ops] != [_ast.Eq]:
        return statement
    place = {"lineno": statement.lineno, "col_offset": statement.col_offset}
    checker = _ast.Name("_assert_equal", _ast.Load(), **place)
    return _ast.Expr(_ast.Call(checker, [test.left, *test.comparators], [], **place), **place)


def describe(error, kind):
    frames, step = [], error.__traceback__
    while step:
        code = step.tb_frame.f_code
        if code.co_filename != __file__ and not code.co_filename.startswith("<"):
            frames.append((code.co_filename, step.tb_lineno, code.co_name))
        step = step.tb_next
    name = type(error).__name__
    text = "".join(f"{file}:{line}: in {function}\n" for file, line, function in frames)
    text += f"E   {name}: {error}"
    return {"kind": kind, "type": name, "message": str(error), "frames": frames, "text": text}


def files_of_tests():
    for folder, inner, names in os.walk("."):
        inner[:] = sorted(name for name in inner if not name.startswith("."))
        for name in sorted(names):
            if name.startswith("test_") and name.endswith(".py"):
                yield os.path.relpath(f"{folder}/{name}")


def run(file, only):
    """Each test's id, with its failure or None."""
    sys.path.insert(0, os.path.dirname(os.path.abspath(file)))
    try:
        names = load(file)
    except Exception as error:
        yield file, describe(error, "collection")
        return
    for name, function in list(names.items()):
        test = f"{file}::{name}"
        if name.startswith("test_") and callable(function) and (not only or {file, test} & only):
            RUNNING[0] = test
            try:
                function()
            except Exception as error:
                yield test, describe(error, "error")
            else:
                yield test, None


if __name__ == "__main__":
    folder, only = os.environ["TOY_FOLDER"], set(sys.argv[1:])
    if os.path.exists(f"{folder}/only"):
        with open(f"{folder}/only") as chosen:
            only = set(chosen.read().splitlines())
    sys.path.insert(0, os.getcwd())
    wanted = {test.partition("::")[0] for test in only}
    results = {}
    for file in files_of_tests():
        if not only or file in wanted:
            results.update(run(file, only))
    with open(f"{folder}/toy.results", "wb") as report:
        marshal.dump(results, report)
    sys.exit(any(results.values()))
