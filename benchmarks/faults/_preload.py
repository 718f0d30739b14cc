"""Imported by the fork server: the libraries and models, and no database."""

import gc
from pathlib import Path

import memwarden.database.postgres
import memwarden.gateway.doors.http.server
import memwarden.stores.redis  # noqa: F401
from memwarden.gateway.core.models import Models
from memwarden.gateway.pipeline import actions
from memwarden.gateway.settings import Settings

actions()
Models(Settings.load(Path(__file__).parent, isolated=True)).warm()
gc.freeze()  # as a server does
