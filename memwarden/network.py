"""The one rule for proxies."""


def may_use_proxy(url: str) -> bool:
    """Whether HTTPS_PROXY and NO_PROXY hold for requests to this URL.

    Over plain HTTP a proxy would read keys and text, and could answer in the server's place.
    """
    return url.lower().startswith("https:")
