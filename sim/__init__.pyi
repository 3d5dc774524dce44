from .network import Simulation, simulate

__all__ = ["Simulation", "simulate"]
