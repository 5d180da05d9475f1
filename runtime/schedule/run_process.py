"""The process of one flow run of `serve`, so that each night starts with fresh code and memory."""

import gc
import sys
from uuid import UUID

from walkfold.runtime import lifeline


def main() -> None:
    lifeline.hold()
    gc.set_threshold(200_000)  # imports make a million lasting objects

    from prefect import get_client
    from prefect.flow_engine import run_flow

    from walkfold.flows.backtest import nightly_flow, retry_flow
    from walkfold.runtime.api.client import client_of
    from walkfold.runtime.api.connection import Connection

    with client_of(Connection()), get_client(sync_client=True) as client:
        flow_run = client.read_flow_run(UUID(sys.argv[1]))
        flow = nightly_flow if "experiment" in flow_run.parameters else retry_flow
        run_flow(flow, flow_run=flow_run, return_type="state")
    gc.freeze()


if __name__ == "__main__":
    main()
