"""The kinds of run: what each reads, what it may reuse, and where its tables go."""
