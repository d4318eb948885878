import os
from contextlib import closing

import pytest

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.navigation.estimate_file import format_header, format_rows
from KSTMixerLib.navigation.estimate_writer import EstimateWriter
from KSTMixerLib.navigation.estimator import predict
from Testing.demo_data import get_deep_frames, load_demo_model

pytestmark = pytest.mark.skipif(os.name != "posix", reason="Needs POSIX limits and links")


def test_a_full_disk_leaves_complete_rows_and_the_message_names_the_file(tmp_path):
    import resource

    model, path = load_demo_model(), tmp_path / "live.csv"
    estimates = predict(model, get_deep_frames(4))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with closing(EstimateWriter(path, model)) as writer:
        writer.append(estimates[:2])
        resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size + 100, limits[1]))
        try:
            with pytest.raises(KSTMixerError, match=r"live\.csv.*first 2 estimates are kept"):
                writer.append(estimates[2:])
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_text() == format_header(model) + format_rows(estimates[:2], model)


def test_the_earlier_target_of_a_link_is_kept_and_its_permissions_carry_over(tmp_path):
    link, target = tmp_path / "latest.csv", tmp_path / "live.csv"
    target.write_text("earlier")
    target.chmod(0o600)
    link.symlink_to(target)
    with closing(EstimateWriter(link, load_demo_model())) as writer:
        writer.append(predict(load_demo_model(), get_deep_frames(1)))
    assert (tmp_path / "live-earlier-1.csv").read_text() == "earlier"
    assert link.is_symlink()
    assert link.read_text().startswith(format_header(load_demo_model()))
    assert target.stat().st_mode & 0o777 == 0o600
