"""A hungry student on a campus, and an observer who reads the student's mind from the walk."""
