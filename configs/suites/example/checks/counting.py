from counting import word_count

assert [word_count(each) for each in ("", " a ", "a\nb   c")] == [0, 1, 3]
