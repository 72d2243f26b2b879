"""The two papers' data sets: their sizes, and where they are published."""

from typing import NamedTuple


class Original(NamedTuple):
    rows: int
    features: int
    source: int | str
    """An OpenML id, or else where the table is published."""
    target_position: int | None = None
    """For an OpenML table with several targets after its features."""


_AUTHORS = "the paper's authors keep a copy in github.com/joaofbsm/gsgp-struct"

REGRESSION = {
    "airfoil": Original(1503, 5, 44957),
    "ccn": Original(1994, 122, f"UCI publishes it as Communities and Crime, and {_AUTHORS}"),
    "ccun": Original(
        1994, 124, f"UCI publishes it as Communities and Crime Unnormalized, and {_AUTHORS}"
    ),
    "concrete": Original(1030, 8, 44959),
    "energyCooling": Original(768, 8, 44960, target_position=9),
    "energyHeating": Original(768, 8, 44960, target_position=8),
    "parkinsons": Original(
        5875, 18, f"UCI publishes it as Parkinsons Telemonitoring, and {_AUTHORS}"
    ),
    "ppb": Original(131, 626, f"it is from Archetti et al. 2007, and {_AUTHORS}"),
    "towerData": Original(4999, 25, f"it is from Vladislavleva et al. 2009, and {_AUTHORS}"),
    "wineRed": Original(1599, 11, 44972),
    "wineWhite": Original(4898, 11, 44971),
    "yacht": Original(308, 6, f"UCI publishes it as Yacht Hydrodynamics, and {_AUTHORS}"),
}

CLASSIFICATION = {
    "micro-mass": Original(571, 1300, 1515),
    "soybean": Original(683, 35, 42),
    "credit-g": Original(1000, 20, 31),
    "kr-vs-kp": Original(3196, 36, 3),
    "abalone": Original(4177, 8, 183),
    "isolet": Original(7797, 617, 300),
    "jm1": Original(10_885, 21, 1053),
    "gas-drift": Original(13_910, 128, 1476),
    "mozilla4": Original(15_545, 5, 1046),
    "letter": Original(20_000, 16, 6),
    "Amazon_employee_access": Original(32_769, 9, 4135),
    "electricity": Original(45_312, 8, 151),
    "mnist_784": Original(70_000, 784, 554),
    "covertype": Original(581_012, 54, 1596),
}

BY_TASK = {"regression": REGRESSION, "classification": CLASSIFICATION}
