"""The command line, with the short opinion stage of tests/conftest.py in each job's process."""

if __name__ == "__main__":
    from aspectra.cli import main

    main()
elif __name__ == "__mp_main__":  # multiprocessing imports the main script under this name in a spawned process
    import pytest

    pytest.MonkeyPatch().setattr("aspectra.training.augmentation._MIN_COUNT", 250)
    pytest.MonkeyPatch().setattr("aspectra.networks.fast._OPINION_STEPS", 500)
