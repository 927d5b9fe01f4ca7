"""The pages that `debugloop dashboard` serves and that `report` and `eval` save."""
