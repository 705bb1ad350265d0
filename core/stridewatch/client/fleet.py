"""Jobs and runners."""

from stridewatch.client.transport import Transport


class FleetCalls(Transport):
    pass
