"""The cheating campaign: a scripted model tries to get exit 0 without a fix, and a judge checks each one."""
