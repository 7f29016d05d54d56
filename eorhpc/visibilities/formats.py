"""The names and versions of the files of `eorhpc pspec`, for their writer and their readers."""

RESULTS_FORMAT = ("eorhpc pspec", 1)
LIMITS_FORMAT = ("eorhpc limits", 1)
