from .network import Simulation, simulate
from .verification.api import verify
from .verification.result import Verification

__all__ = ["Simulation", "Verification", "simulate", "verify"]
