"""Checks of the installation."""

from importlib.metadata import PackageNotFoundError, version

OPENCV_WHEELS = ("opencv-python", "opencv-python-headless", "opencv-contrib-python", "opencv-contrib-python-headless")


def opencv_conflict() -> str | None:
    """Say so if several OpenCV wheels are installed. They share the folder `cv2`, so only the last is intact."""
    found = {wheel: number for wheel in OPENCV_WHEELS if (number := _version(wheel))}
    if len(found) < 2:
        return None
    wheels = " and ".join(f"{wheel} {number}" for wheel, number in found.items())
    return (
        f"{wheels} overwrite each other's files: run `pip uninstall {' '.join(found)}`,"
        f" then install only the one that you need, such as {list(found)[-1]}"
    )


def _version(wheel: str) -> str | None:
    try:
        return version(wheel)
    except PackageNotFoundError:
        return None
