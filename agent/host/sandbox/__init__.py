"""Confining a project's code: what it may see and change, and the kernel's means of holding it to that."""
