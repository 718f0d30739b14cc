"""Imported by the fork server: the libraries and models, and no database."""

import gc
from pathlib import Path

import httpcore  # noqa: F401
from starlette.routing import compile_path

import memwarden.database.postgres
import memwarden.gateway.doors.http.server
import memwarden.stores.redis  # noqa: F401
from memwarden.gateway.core.models import Models
from memwarden.gateway.pipeline import actions
from memwarden.gateway.settings import Settings

for route in actions():
    compile_path(route.split()[1])  # `re` keeps what it has compiled
Models(Settings.load(Path(__file__).parent, isolated=True)).warm()
gc.freeze()  # as a server does
