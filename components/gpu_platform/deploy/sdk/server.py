"""Pulumi's server for component providers, changed through its private API where a package of ours needs that."""

import argparse
import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import grpc
import pulumi
from google.protobuf.json_format import MessageToDict
from pulumi.provider import Provider
from pulumi.provider.server import ProviderServicer
from pulumi.runtime.proto import provider_pb2_grpc

_LARGEST_MESSAGE = 400 * 2**20


class _Servicer(ProviderServicer):
    def __init__(self, provider: Provider, engine: str) -> None:
        super().__init__(provider, [], engine)
        self._providers: dict[str, pulumi.ProviderResource] = {}

    async def Construct(self, request: Any, context: Any) -> Any:
        """gRPC would put the class of an exception before our message."""
        try:
            return await super().Construct(request, context)
        except pulumi.RunError as refusal:
            await context.abort(grpc.StatusCode.UNKNOWN, str(refusal))

    @staticmethod
    async def _construct_inputs(inputs: Any, input_dependencies: Any) -> dict[str, Any]:
        """As they came over the wire."""
        return dict(MessageToDict(inputs))

    def _construct_options(self, request: Any) -> pulumi.ResourceOptions:  # type: ignore[override]
        """Components tell by a provider's identity whether they share a cluster."""
        options = super()._construct_options(request)
        made = options.providers if isinstance(options.providers, dict) else {}
        options.providers = {name: self._providers.setdefault(request.providers[name], made[name]) for name in made}
        return options


def serve(provider: Provider, arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(description="The gpu-platform package's provider. `pulumi` starts it.")
    parser.add_argument("engine")
    parser.add_argument("--tracing")
    engine = parser.parse_known_args(arguments)[0].engine

    async def run() -> None:
        server = grpc.aio.server(options=[("grpc.max_receive_message_length", _LARGEST_MESSAGE)])
        provider_pb2_grpc.add_ResourceProviderServicer_to_server(_Servicer(provider, engine), server)
        port = server.add_insecure_port("127.0.0.1:0")
        await server.start()
        print(port, flush=True)
        await server.wait_for_termination()

    with suppress(KeyboardInterrupt):
        asyncio.run(run())
