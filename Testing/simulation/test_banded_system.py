import numpy as np

from KSTMixerLib.simulation.banded_system import BandedSystem


def test_the_step_equals_that_of_the_dense_system():
    random = np.random.default_rng(0)
    dampings = random.uniform(0.1, 1.0, (2, 7))
    system = BandedSystem(7)
    system.reset(dampings)
    stiffness, gradient = np.diag(np.repeat(dampings.T, 3)), np.zeros(42)
    for points, count in [((0,), 7), ((0, 1), 4), ((1, 3, 5), 5)]:
        roots = random.normal(size=(count, 3 * len(points), 3 * len(points)))
        matrices, gradients = roots.mT @ roots, random.normal(size=roots.shape[:2])
        blocks = matrices.reshape(count, len(points), 3, len(points), 3).transpose(1, 3, 2, 4, 0)
        for row, point in enumerate(points):
            system.add_gradient(point, gradients[:, 3 * row : 3 * row + 3].T)
            for column in range(row + 1):
                system.add_stiffness(point, points[column], blocks[row, column])
        for ring in range(count):
            unknowns = [6 * ring + 3 * point + axis for point in points for axis in range(3)]
            stiffness[np.ix_(unknowns, unknowns)] += matrices[ring]
            gradient[unknowns] += gradients[ring]
    step = system.solve_step().transpose(2, 0, 1).ravel()
    np.testing.assert_allclose(step, np.linalg.solve(stiffness, -gradient))
