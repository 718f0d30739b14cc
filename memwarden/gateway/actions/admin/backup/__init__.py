"""Back up, restore and move an installation.

These name paths and databases of the machine that they run on, so they have no HTTP route.
They are audited as the local operator.
"""

from memwarden.gateway.actions.admin.backup.moving import move
from memwarden.gateway.actions.admin.backup.restoring import restore
from memwarden.gateway.actions.admin.backup.taking import back_up

__all__ = ["back_up", "move", "restore"]
