import gc

from rulelang.base.collector import collector_paused

_OBJECTS_BETWEEN_COLLECTIONS = 150_000
"""More than NumPy and Arrow make when a command imports them."""


def main() -> None:
    try:
        # Start-up is most of a short run, so the collector passes over what imports make.
        with collector_paused():
            from rulelang import cli

            gc.freeze()
            gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    except KeyboardInterrupt:  # Imports are half of a short command's time.
        raise SystemExit(130) from None
    cli.main()


if __name__ == "__main__":
    main()
