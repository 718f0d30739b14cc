"""Imported by the fork server: the libraries and models, and no database."""

from pathlib import Path

import memwarden.gateway.doors.http.server  # noqa: F401
from memwarden.gateway.core.models import Models
from memwarden.gateway.pipeline import actions
from memwarden.gateway.settings import Settings

actions()
Models(Settings.load(Path(__file__).parent, isolated=True)).warm()
