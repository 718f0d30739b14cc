"""All that the gateway can do. Each action is a function of an `Access` and a request."""
