"""The broker's replies, with the protocol's own field names."""

from typing import Any, Literal, TypedDict

Message = dict[str, Any]


class Hello(TypedDict):
    protocol: int
    version: str
    pid: int
    """The broker's pid."""
    client: int
    """This process's pid, as the broker sees it."""
    features: list[str]
    """The broker's extensions to tbbroker's protocol."""


class BrokerStatus(TypedDict, total=False):
    pid: int
    protocol: int
    version: str
    pipe: str
    prefix: str
    max: int
    ports: str
    started: str
    now_at: str
    log: str
    problems: list[str]
    automatic: bool


class SlotStatus(TypedDict, total=False):
    slot: int
    desktop: str
    state: Literal["free", "leased", "dirty"]
    lease: int
    windows: int
    desktop_kind: Literal["wayland"]


class LeaseStatus(TypedDict, total=False):
    lease: int
    slot: int
    desktop: str
    port: int
    ports: list[int]
    tag: str
    user: str
    name: str
    folder: str
    branch: str
    on_demand: bool
    parked: bool
    client: int
    connected: bool
    holds: list[int]
    taken: str
    taken_at: str
    expires: str
    expires_at: str
    display: str
    log: str
    surface: str
    profile: str


class Status(TypedDict, total=False):
    """The reply to the status op. The manual's page on the protocol describes each field."""

    broker: BrokerStatus
    connections: list[Message]
    slots: list[SlotStatus]
    leases: list[LeaseStatus]
    waiting: int
    browser_leases: list[LeaseStatus]
    surfaces: list[Message]
    waiters: list[Message]
    asks: list[Message]
