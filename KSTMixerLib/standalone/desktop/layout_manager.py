"""Substitute for `slicer.app.layoutManager()`, which gives access to the 3D views."""

from dataclasses import dataclass
from typing import Any

from KSTMixerLib.standalone.views.three_d_view import ThreeDView


@dataclass(frozen=True)
class _ThreeDView:
    _view: ThreeDView

    def renderWindow(self) -> Any:
        return self._view.render_window

    def mrmlViewNode(self) -> Any:
        return self._view.node

    def scheduleRender(self) -> None:
        self._view.request_render()


@dataclass(frozen=True)
class _ThreeDWidget:
    _view: ThreeDView

    def threeDView(self) -> _ThreeDView:
        return _ThreeDView(self._view)


@dataclass(frozen=True)
class LayoutManager:
    """Indexes the newest view first, to imitate the desktop's hash order."""

    _views: list[ThreeDView]

    @property
    def threeDViewCount(self) -> int:
        return len(self._views)

    def threeDWidget(self, index_or_name: int | str) -> _ThreeDWidget | None:
        for index, view in enumerate(reversed(self._views)):
            if index_or_name in (index, view.node.GetName()):
                return _ThreeDWidget(view)
        return None
