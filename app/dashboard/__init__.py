"""The pages that `debugloop dashboard` serves and `debugloop report` saves."""
