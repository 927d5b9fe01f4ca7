from volume import clamp

assert [clamp(each) for each in (-80, -1, 0, 5, 101)] == [0, 0, 0, 5, 100]
