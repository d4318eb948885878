from KSTMixerLib.anatomy.curve_file import read_colon
from KSTMixerLib.anatomy.surface_file import read_surface
from KSTMixerLib.cli.main import main
from KSTMixerLib.geometry.transforms import compute_norms
from KSTMixerLib.navigation.adaptation import adapt_model
from Testing.demo_data import load_demo_model


def test_the_printed_end_points_give_a_centerline_and_surface_that_match_the_demo_model(
    tmp_path, capsys
):
    ct, curve, wall = (tmp_path / name for name in ("ct.nrrd", "colon.mrk.json", "wall é.vtp"))
    assert main(["phantom", "-o", str(ct)]) == 0
    positions = dict(line.strip().split(": ") for line in capsys.readouterr().out.splitlines()[1:])
    ends = [f"--anus={positions['Anus']}", f"--cecum={positions['Cecum']}"]
    assert main(["centerline", str(ct), *ends, "-o", str(curve), "--surface", str(wall)]) == 0

    assert main(["phantom", "-o", str(ct)]) == 0  # It replaces its own CT without --force.

    colon, surface = read_colon(curve), read_surface(wall)
    assert (
        compute_norms(
            adapt_model(load_demo_model(), colon).colon.markers - load_demo_model().colon.markers
        ).max()
        < 8
    )
    distances_mm = compute_norms(surface.vertices - colon.interpolate_centerline(surface.arcs_mm))
    assert abs(distances_mm.mean() - colon.radii_mm.mean()) < 5
