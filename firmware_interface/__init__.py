"""The ADS7841 on Linux spidev, and its emulator. Knows nothing of bearings."""
