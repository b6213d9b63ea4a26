"""Plays `pulumi-resource-random` where the real one cannot be downloaded. It serves RandomPassword only."""

import secrets
import string
import sys

from pulumi.provider.experimental import provider, server
from pulumi.provider.experimental.property_value import PropertyValue


class RandomProvider(provider.Provider):
    async def diff(self, request: provider.DiffRequest) -> provider.DiffResponse:
        old = {key: value for key, value in request.old_state.items() if key != "result"}
        changed = sorted(key for key in {*old, *request.new_inputs} if old.get(key) != request.new_inputs.get(key))
        return provider.DiffResponse(changes=bool(changed), replaces=changed, diffs=changed)

    async def create(self, request: provider.CreateRequest) -> provider.CreateResponse:
        if not request.type.endswith(":RandomPassword"):  # It starts with the parents' types.
            raise NotImplementedError(f"The sandbox's stand-in random provider has no {request.type}.")
        if request.preview:
            return provider.CreateResponse("", request.properties)
        length = request.properties["length"].value
        assert isinstance(length, float)
        password = "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(int(length)))
        return provider.CreateResponse("none", {**request.properties, "result": PropertyValue(password, True)})

    async def delete(self, request: provider.DeleteRequest) -> None:
        """A password exists only in the state."""


if __name__ == "__main__":
    server.main(sys.argv[1:], "4.99.0", RandomProvider())
