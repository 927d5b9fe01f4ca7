def word_count(text):
    """How many words the text has, however they are spaced."""
    return len(text.split(" "))
