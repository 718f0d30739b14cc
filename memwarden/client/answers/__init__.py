"""The shape of every JSON answer, as typed dicts. At run time they are plain dicts.

The OpenAPI schemas are made from these. Times are RFC 3339 strings. A later release may add
fields, and never removes one. The modules are `memories`, `upkeep`, `people`, `erasures`,
`exports`, `requests`, `audit`, `policy` and `admin`.
"""
