"""Determines which tools are the scope's sensors, their order and their axis signs."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.geometry.rigid_fit import compute_rms
from KSTMixerLib.recording.frames import Frame, stack_poses
from KSTMixerLib.recording.sensor_setup import SensorSetup
from KSTMixerLib.registration.sensor_chain import SensorChain, find_chain

MAX_TOOLS = 128
SAMPLED_FRAMES = 9
SPACING_LIMITS_MM = (10.0, 800.0)
MAX_SPACING_RATIO = 1.5
MIN_MARGIN = 2.5
CLEAR_SPACING_GAIN_MM = 6.0
# Name costs are small, so that the shape's cost can outweigh them.
SAME_STEM_COST = -1.5
NEXT_NUMBER_COST = -2.0
OTHER_TOOL_COST = 8.0
_OTHER_TOOL = re.compile("styl|pointer|probe|needle|^ref|phantom|marker|camera", re.IGNORECASE)
_NUMBER = re.compile(r"\d+")


@dataclass(frozen=True)
class DiscoveredSensors:
    setup: SensorSetup
    note: str
    """One line for the user: which end is the tip and why, and which tools were excluded."""


def discover_sensors(
    frames: Sequence[Frame], setup: SensorSetup, spacings_mm: Sequence[float] | None = None
) -> DiscoveredSensors:
    """Return `setup` with the sensor names, order and axis signs found in `frames`.

    Args:
        frames: About one second of frames, with the scope in a gentle curve.
        setup: The current setup. Its tip offset and reference are retained.
        spacings_mm: The distances between adjacent sensors, tip first, which fix the number of
            sensors; empty for one sensor. None if unknown.

    Raises:
        KSTMixerError: If too few tools are tracked, or their shape does not determine the order.
    """
    stated = None if spacings_mm is None else np.array(spacings_mm, dtype=float)
    rows = np.unique(np.linspace(0, len(frames) - 1, min(len(frames), SAMPLED_FRAMES)).round())
    sampled = [frames[int(row)] for row in rows]
    tools = _find_candidate_tools(sampled, setup, 1 if stated is None else len(stated) + 1)
    if len(tools) == 1 or (stated is not None and not len(stated)):
        sensors = [name for name in tools if not _OTHER_TOOL.search(name)]
        return _select_single_sensor(sensors or tools, setup)
    chain = find_chain(
        stack_poses(sampled, tools), _compute_name_costs(tools), stated, len(setup.names)
    )
    names = tuple(tools[tool] for tool in chain.tools)
    _check_chain(chain, stated)
    flipped = tuple(
        name for name, is_flipped in zip(names, chain.flipped, strict=True) if is_flipped
    )
    found = replace(setup, names=names, flipped=flipped)
    starts_at_tip, reason = _find_tip(found, setup, chain.spacings_mm, stated)
    found = found if starts_at_tip else reverse_sensor_order(found)
    note = f"Found {len(names)} sensors. {found.names[0]} is taken as the tip: {reason}."
    if excluded := [name for name in tools if name not in names]:
        note += f" Left out: {', '.join(excluded)}."
    return DiscoveredSensors(found, note)


def _select_single_sensor(tools: list[str], setup: SensorSetup) -> DiscoveredSensors:
    """Return the setup of a scope with one sensor: the only tool, or the one `setup` names."""
    names = tools if len(tools) == 1 else [name for name in tools if (name,) == setup.names]
    if not names:
        raise KSTMixerError(
            f"The scope has one sensor, and the tracker sees {', '.join(tools)}. Enter that "
            "sensor's name, or choose a layout with more sensors."
        )
    flipped = tuple(name for name in names if name in setup.flipped)
    return DiscoveredSensors(
        replace(setup, names=tuple(names), flipped=flipped),
        f"Found 1 sensor, {names[0]}. Its axis sign cannot be detected, so check that it points "
        "toward the tip.",
    )


def reverse_sensor_order(setup: SensorSetup) -> SensorSetup:
    """Return `setup` with the other end as the tip, and every axis sign reversed."""
    names = setup.names[::-1]
    return replace(setup, names=names, flipped=tuple(n for n in names if n not in setup.flipped))


def _find_candidate_tools(frames: Sequence[Frame], setup: SensorSetup, min_count: int) -> list[str]:
    """Return the tools tracked in most `frames`, without the reference and position-only tools."""
    frame_counts = Counter(
        name for frame in frames for name in frame.poses if name != setup.reference
    )
    tracked = sorted(name for name, count in frame_counts.items() if 2 * count > len(frames))
    is_rotated = np.abs(stack_poses(frames, tracked)[..., :3, :3] - np.eye(3)) > 0
    with_axis = [tracked[tool] for tool in np.flatnonzero(is_rotated.any(axis=(0, 2, 3)))]
    tools = with_axis if len(with_axis) >= max(min_count, 2) else tracked
    if len(tools) < min_count:
        required = "1 sensor is" if min_count == 1 else f"{min_count} sensors are"
        raise KSTMixerError(
            f"{required} needed, and the tracker sees {', '.join(tools) or 'none'}. "
            "Bring the whole scope into the tracker's field."
        )
    if len(tools) > MAX_TOOLS:
        raise KSTMixerError(f"The tracker sends {len(tools)} tools. Send at most {MAX_TOOLS}.")
    return tools


def _parse_numbers(name: str) -> list[int]:
    return [int(number) for number in _NUMBER.findall(name)]


def _compute_name_costs(tools: list[str]) -> Floats:
    stems = np.array([_NUMBER.sub("", name) for name in tools])
    numbers = np.array([[np.nan, *_parse_numbers(name)][-1] for name in tools], dtype=float)
    is_other_tool = np.array([bool(_OTHER_TOOL.search(name)) for name in tools])
    similarity_costs = SAME_STEM_COST + NEXT_NUMBER_COST * (np.abs(numbers[:, None] - numbers) == 1)
    return similarity_costs * (stems[:, None] == stems) + OTHER_TOOL_COST * (
        is_other_tool[:, None] != is_other_tool
    )


def _check_chain(chain: SensorChain, stated: Floats | None) -> None:
    minimum, maximum = SPACING_LIMITS_MM
    if not minimum <= (median_mm := np.median(chain.spacings_mm)) <= maximum:
        raise KSTMixerError(
            f"The sensors are about {median_mm:.3g} mm apart, not {minimum:g} to {maximum:g} mm. "
            "Check that the tracker sends millimeters."
        )
    if stated is not None:
        ratio = np.median(chain.spacings_mm / stated)
        if not 1 / MAX_SPACING_RATIO < ratio < MAX_SPACING_RATIO:
            raise KSTMixerError(
                f"The sensors are {ratio:.2g} times as far apart as expected. Check the spacings."
            )
    if chain.margin < MIN_MARGIN or chain.link_costs.mean() > 0:
        raise KSTMixerError(
            "The sensor order cannot be determined from this shape. Lay the scope in a gentle "
            "curve, with every sensor tracked and other tools put aside."
        )


def _find_tip(
    found: SensorSetup, previous: SensorSetup, spacings_mm: Floats, stated: Floats | None
) -> tuple[bool, str]:
    """Return whether `found` starts at the tip, and the evidence. Shape cannot determine it."""
    names = found.names
    if stated is not None:
        forward, backward = (compute_rms(spacings_mm[::step] - stated) for step in (1, -1))
        if abs(forward - backward) > max(CLEAR_SPACING_GAIN_MM, min(forward, backward)):
            return forward < backward, "the spacings match in that direction"
    if ("tip" in names[0].lower()) != ("tip" in names[-1].lower()):
        return "tip" in names[0].lower(), "its name says so"
    if previous.names in (names, names[::-1]):
        return previous.names == names, "it is named first"
    numbers = [_parse_numbers(name) for name in names]
    if all(numbers) and numbers[0] != numbers[-1] and sorted(numbers) in (numbers, numbers[::-1]):
        return numbers[0] < numbers[-1], "it has the lowest number"
    if 2 * len(found.flipped) != len(names):
        return 2 * len(found.flipped) < len(names), "most sensors' +Z axes point toward it"
    return True, "the ends are indistinguishable, so reverse the order if it is not"
