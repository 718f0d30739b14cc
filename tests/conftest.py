import os

from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.support.servers", "tests.support.gateway"]

os.environ["OPENAI_AGENTS_DISABLE_TRACING"] = "1"
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
