"""Wrappers that give PySide6 objects the behavior and restrictions of desktop Slicer's PythonQt."""

import enum
import inspect
import os
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import shiboken6
from PySide6.QtCore import SIGNAL, QMetaMethod, QObject, QTimer, SignalInstance

allowed_member_names: frozenset[str] | None = None
"""If set, access to any other Qt method or signal raises AttributeError. The tests set it."""


def wrap_value(value: Any) -> Any:
    """Return the PySide6 `value` in the form that PythonQt would return."""
    if isinstance(value, enum.Enum):
        return _Enum(value)
    if isinstance(value, list | tuple):
        return tuple(wrap_value(item) for item in value)
    if isinstance(value, shiboken6.Shiboken.Object):
        return StrictObject(value)
    return value


def unwrap_value(value: Any) -> Any:
    """Return the PySide6 value of a wrapped `value`; the inverse of `wrap_value`."""
    if isinstance(value, StrictObject | _Enum):
        return value._target
    if isinstance(value, list | tuple):
        return [unwrap_value(item) for item in value]
    if isinstance(value, os.PathLike):
        raise TypeError(f"Qt takes a str, not {value!r}")
    return value


def make_strict_class(target: type) -> type:
    return _StrictClass(target.__name__, (), {"_target": target})


def _call_function(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    if keywords:
        raise TypeError(f"PythonQt takes no keyword arguments, such as {next(iter(keywords))}")
    return wrap_value(function(*map(unwrap_value, arguments)))


def _get_member(target: Any, name: str) -> Any:
    member = getattr(target, "exec" if name == "exec_" else name)
    if isinstance(member, type):
        raise AttributeError(f"Enums are plain integers in PythonQt: leave out {name}")
    is_allowed = allowed_member_names is None or name in allowed_member_names
    if not (is_allowed or isinstance(member, enum.Enum | int)):
        raise AttributeError(f"{name} has not been checked against PythonQt; see checked_calls.py")
    if isinstance(member, SignalInstance):
        return _Signal(target, name)
    return partial(_call_function, member) if callable(member) else wrap_value(member)


class _Enum(int):
    """An integer that stores its PySide6 enum member for `unwrap_value`."""

    _target: Any

    def __new__(cls, member: enum.Enum) -> "_Enum":
        number = super().__new__(cls, member.value)
        number._target = member
        return number

    def __or__(self, other: int) -> "_Enum":
        return _Enum(type(self._target)(int(self) | int(other)))


class _StrictClass(type):
    _target: type

    def __init__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any]) -> None:
        if bases:
            raise TypeError(
                "Cannot subclass a Qt class; use a Python class that owns its Qt objects"
            )

    def __call__(cls, *arguments: Any, **keywords: Any) -> Any:
        return _call_function(cls._target, *arguments, **keywords)

    def __getattr__(cls, name: str) -> Any:
        return _get_member(cls._target, name)

    def __instancecheck__(cls, instance: Any) -> NoReturn:
        raise TypeError("isinstance is unreliable on PythonQt's classes; use inherits()")


class StrictObject:
    """Wraps a Qt object. Properties shadow their getters, and only they can be assigned."""

    __slots__ = ("_target",)
    _target: Any

    def __init__(self, target: Any) -> None:
        object.__setattr__(self, "_target", target)

    def __getattr__(self, name: str) -> Any:
        if self._has_property(name):
            return wrap_value(self._target.property(name))
        if name == "name" and isinstance(self._target, QObject):
            return self._target.objectName()
        if name == "className" and isinstance(self._target, QObject):
            return self._target.metaObject().className
        return _get_member(self._target, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if not self._has_property(name):
            raise AttributeError(f"{type(self._target).__name__} has no property {name}")
        if not self._target.setProperty(name, unwrap_value(value)):
            raise AttributeError(f"The property {name} cannot be set to {value!r}")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, StrictObject) and self._target == other._target

    def __hash__(self) -> int:
        return hash(self._target)

    def __repr__(self) -> str:
        return f"<strict {self._target!r}>"

    def _has_property(self, name: str) -> bool:
        target = self._target
        if not isinstance(target, QObject) or (isinstance(target, QTimer) and name == "singleShot"):
            return False
        return target.metaObject().indexOfProperty(name) >= 0


class _Signal:
    def __init__(self, sender: QObject, name: str) -> None:
        meta = sender.metaObject()
        self._sender = sender
        self._signature = next(
            method.methodSignature().toStdString()
            for method in map(meta.method, range(meta.methodCount()))
            if method.methodType() == QMetaMethod.MethodType.Signal and method.name() == name
        )

    def connect(self, slot: Callable[..., Any]) -> bool:
        count = _count_slot_parameters(slot)

        def forward_arguments(*arguments: Any) -> None:
            slot(*wrap_value(arguments[:count]))

        return bool(QObject.connect(self._sender, SIGNAL(self._signature), forward_arguments))


def _count_slot_parameters(slot: Callable[..., Any]) -> int | None:
    """Return how many signal arguments PythonQt passes to `slot`, or None for all."""
    if not (inspect.isfunction(slot) or inspect.ismethod(slot)):
        return None
    if slot.__code__.co_flags & inspect.CO_VARARGS:
        return None
    return slot.__code__.co_argcount - inspect.ismethod(slot)
