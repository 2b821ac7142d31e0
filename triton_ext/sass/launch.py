"""A recorded launch, with the sizes that a model of its time asks for."""

from dataclasses import dataclass

from ..trials import contents, recorded


@dataclass(frozen=True)
class Launch:
    ttir: str
    record: recorded.Record

    @property
    def grid(self) -> tuple[int, ...]:
        return (*self.record["grid"], 1, 1)[:3]

    @property
    def array_bytes(self) -> list[int]:
        return [array["size"] * contents.element_bytes(array["dtype"]) for array in self.record["arrays"]]

    @property
    def floor_bytes(self) -> int:
        """Unless the record says otherwise, each array moves once."""
        return int(self.record["floor_bytes"]) if "floor_bytes" in self.record else sum(self.array_bytes)
