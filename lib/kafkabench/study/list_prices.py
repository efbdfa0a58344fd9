"""AWS list prices for storage, traffic and MSK, in dollars for us-east-1, and the limits of EBS.

The prices are not checked against AWS's price list, so they are always labelled as assumed.
"""

from typing import NamedTuple

from kafkabench.study.candidates import Volume
from kafkabench.study.values import GIB

BETWEEN_ZONES_GIB = 0.02  # $0.01 out of one zone plus $0.01 into the other
TO_INTERNET_GIB = 0.09
EBS_GIB_MONTH = {"gp2": 0.10, "gp3": 0.08, "io1": 0.125, "io2": 0.125, "st1": 0.045, "sc1": 0.015}
_IOPS_MONTH = {"gp3": 0.005, "io1": 0.065, "io2": 0.065}
_GP3_MIB_PER_S_MONTH = 0.04
_GP3_INCLUDED_IOPS, _GP3_INCLUDED_MIB_PER_S = 3000, 125

MSK_FAMILY = "m7g"
MSK_SIZES = ["large", "xlarge", "2xlarge", "4xlarge", "8xlarge", "12xlarge", "16xlarge"]
MSK_LARGE_HOUR = 0.204  # larger sizes cost in proportion to their cores
MSK_GIB_MONTH = 0.10
MSK_MOST_GIB = 16_384
MSK_MIB_PER_S = 250  # a broker's storage throughput, without provisioned throughput


class EbsLimits(NamedTuple):
    """The minimum and maximum size and IOPS of one EBS volume."""

    gib: tuple[int, int]
    iops: tuple[int, int] = (0, 0)
    iops_per_gib: int = 0


EBS_LIMITS = {
    "gp2": EbsLimits((1, 16_384)),
    "gp3": EbsLimits((1, 65_536), (3000, 80_000), 500),
    "io1": EbsLimits((4, 16_384), (100, 64_000), 50),
    "io2": EbsLimits((4, 65_536), (100, 256_000), 1000),
    "st1": EbsLimits((125, 16_384)),
    "sc1": EbsLimits((125, 16_384)),
}
GP3_MIB_PER_S = (125, 2000)
BURSTING_VOLUMES = ("gp2", "st1", "sc1")  # these use credits to exceed their baseline


def ebs_extras_month(volume: Volume) -> float:
    """Return the monthly cost of one EBS volume's provisioned IOPS and throughput."""
    free_iops = _GP3_INCLUDED_IOPS if volume.type == "gp3" else 0
    iops = max((volume.iops or 0) - free_iops, 0) * _IOPS_MONTH.get(volume.type, 0)
    return iops + max((volume.mib_per_s or 0) - _GP3_INCLUDED_MIB_PER_S, 0) * _GP3_MIB_PER_S_MONTH


def ebs_most_gib(volume: Volume) -> int:
    """Return the maximum size of one EBS volume of this type."""
    return EBS_LIMITS[volume.type].gib[1]


def ebs_mib_per_s(volume: Volume) -> float:
    """Return the baseline throughput of one EBS volume, at its size in the study."""
    gib = (volume.size or 0) / GIB
    of_iops = (volume.iops or 0) / 4  # an operation moves up to 256 KiB
    return {
        "gp3": volume.mib_per_s or _GP3_INCLUDED_MIB_PER_S,
        "gp2": min(max(3 * gib, 100) / 4, 250),
        "io1": min(of_iops, 500),
        "io2": min(of_iops, 4000),
        "st1": min(40 * gib / 1024, 500),
        "sc1": min(12 * gib / 1024, 192),
    }[volume.type]
