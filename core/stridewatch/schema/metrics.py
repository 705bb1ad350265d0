"""What a result says of a call besides its time. A new metric is one entry here."""

from dataclasses import dataclass

from stridewatch.units import BYTES, TIME, format_value


@dataclass(frozen=True)
class Metric:
    """Less is better. `unit` is a canonical unit, or empty for a count."""

    label: str
    unit: str

    def spell(self, value: float) -> str:
        return format_value(value, self.unit).strip()


# Of a captured call: what it takes to copy its operands to contiguous ones. The tax reads it, and no gate does.
CONTIGUOUS_COPY = "contiguous_copy_us"

METRICS = {
    "peak_bytes": Metric("peak memory", BYTES),
    "host_us": Metric("host time", TIME),
    "host_syncs": Metric("host syncs", ""),
}
