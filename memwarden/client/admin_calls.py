"""The admin's methods. Each returns its route's JSON, as a typed dict."""

from typing import Unpack

from memwarden.client import arguments
from memwarden.client.answers import admin, policy
from memwarden.client.sending import Call, method


class AdminCalls:
    """Change the policy, and issue API keys."""

    @method
    def show_policy(self, /, **fields: Unpack[arguments.ShowPolicy]) -> Call[policy.PolicyText]:
        """The policy in force, or an earlier `version`."""
        return Call("GET /v1/policy", {**fields})

    @method
    def check_policy(
        self, /, text: str, **fields: Unpack[arguments.CheckPolicy]
    ) -> Call[policy.PolicyCheck]:
        """The errors and warnings of a policy, which is given as YAML."""
        return Call("POST /v1/policy/check", {"text": text, **fields})

    @method
    def apply_policy(
        self, /, text: str, **fields: Unpack[arguments.ApplyPolicy]
    ) -> Call[policy.AppliedPolicy]:
        """Put a policy in force. With `dry_run`, only show what it would change."""
        return Call("POST /v1/policy", {"text": text, **fields})

    @method
    def create_key(
        self, /, name: str, **fields: Unpack[arguments.CreateKey]
    ) -> Call[admin.IssuedKey]:
        """Issue an API key for a principal. The answer is the only place where it is shown."""
        return Call("POST /v1/keys", {"name": name, **fields})

    @method
    def list_keys(self, /, **fields: Unpack[arguments.OfTenant]) -> Call[admin.KeyList]:
        """Every API key, without its secret."""
        return Call("GET /v1/keys", {**fields})

    @method
    def rotate_key(
        self, /, id: str, **fields: Unpack[arguments.RotateKey]
    ) -> Call[admin.RotatedKey]:
        """Replace an API key. The old one stops after `grace_seconds`."""
        return Call("POST /v1/keys/{id}/rotate", {"id": id, **fields})

    @method
    def revoke_key(self, /, id: str, **fields: Unpack[arguments.OfTenant]) -> Call[None]:
        """Revoke an API key, and the tokens that it minted."""
        return Call("DELETE /v1/keys/{id}", {"id": id, **fields})
