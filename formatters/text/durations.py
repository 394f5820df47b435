"""How long something took, in the few characters that a phone's line has room for."""


def duration_text(ms: float) -> str:
    """`340ms`, `1.2s`, `47s`, `6m12s` or `2h03m`."""
    if round(ms) < 1000:
        return f"{max(round(ms), 0)}ms"
    if round(ms / 100) < 100:
        return f"{round(ms / 100) / 10:.1f}s"
    minutes, seconds = divmod(round(ms / 1000), 60)
    if minutes == 0:
        return f"{seconds}s"
    if minutes < 60:
        return f"{minutes}m{seconds:02}s"
    return f"{minutes // 60}h{minutes % 60:02}m"
