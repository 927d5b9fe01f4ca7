from scores import top_scores

scores = [2, 8, 8, 5]
assert top_scores(scores, 2) == [8, 8]
assert top_scores(scores, 9) == [8, 8, 5, 2]
assert top_scores(scores, 0) == []
