"""The energy of a hydrogen molecule, on a coarse grid."""
from ase.io import read
from gpaw import GPAW

atoms = read("h2.xyz")
atoms.center(vacuum=2.0)
atoms.calc = GPAW(mode="fd", h=0.3, xc="LDA", txt="h2.txt", convergence={"density": 1e-2})
print("energy", atoms.get_potential_energy())
