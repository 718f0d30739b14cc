"""What is wrong with a field, in plain words. No sentence repeats a value."""

from pydantic_core import ErrorDetails

# By pydantic's error type. The names in braces are the field's own limits.
_RULES = {
    "string_type": "must be text",
    "string_too_short": "must have at least {min_length} characters",
    "string_too_long": "may have at most {max_length} characters",
    "string_pattern_mismatch": "is blank, or has characters or a form that it cannot take",
    "too_short": "needs at least {min_length} entries",
    "too_long": "may have at most {max_length} entries",
    "list_type": "must be a list",
    "greater_than": "must be more than {gt}",
    "greater_than_equal": "must be {ge} or more",
    "less_than": "must be less than {lt}",
    "less_than_equal": "must be {le} or less",
    "literal_error": "must be {expected}",
    "tuple_type": "must be a list",
    **dict.fromkeys(("dict_type", "model_type", "model_attributes_type"), "must be an object"),
    **dict.fromkeys(("bool_type", "bool_parsing"), "must be true or false"),
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "must be a whole number"),
    **dict.fromkeys(("float_type", "float_parsing", "finite_number"), "must be a number"),
}


def complaint(field: str, error: ErrorDetails) -> str:
    """A sentence about `field`: a phrase such as "Entry 2 of `tags`", or empty for the request."""
    if error["type"] != "value_error":
        return f"{field or 'The request'} {_rule(error)}."
    ours = error["msg"].removeprefix("Value error, ").rstrip(".")
    if not field:
        return f"{ours}."
    if ours.startswith("must "):
        return f"{field} {ours}."
    return f"{field}: {ours}."


def _rule(error: ErrorDetails) -> str:
    limits = dict(error.get("ctx", {}))
    if limits.get("min_length") == 1:
        return "must not be empty"
    for name, limit in limits.items():
        if isinstance(limit, float) and limit.is_integer():
            limits[name] = int(limit)
    return _RULES.get(error["type"], "does not have the right form").format_map(limits)
