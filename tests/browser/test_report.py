import shlex

from playwright.sync_api import expect

from tests.logs import frame, planted_items, planted_log

EVIL = "</script><img src=http://a.invalid onerror=alert(1)> 100% & $x_1$ {y} '"


def test_the_report_opens_offline_keeps_text_as_text_and_says_how_to_make_it_again(
    page, workspace, cli, write, tmp_path, monkeypatch
):
    items = frame(*[(item, f"{EVIL}{n}") for n, item in enumerate(planted_items()["item"])], columns="item title")
    log, table = write(planted_log().to_csv(index=False), "my log.csv"), write(items.to_csv(index=False), "items.csv")
    cli("add", EVIL, log, "--items", table, "--split", "random", "--exclude", "Jazz-29")
    run = workspace.rename_run(cli("train", EVIL, "ease", "--set", "l2=20", "--json")["run"], EVIL)
    cli("report", EVIL, "--out", tmp_path / "report.html")
    page.context.unroute_all()
    page.context.set_offline(True)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".js-plotly-plot .main-svg:first-child")).to_have_count(6)
    assert (page.locator("h1").inner_text(), page.locator("img").count(), len(requests)) == (
        f"Tailscope report: {EVIL}",
        0,
        1,
    )
    assert EVIL in page.get_by_text("because this user had").first.inner_text()

    digest, lines = run.dataset.info.digest, page.locator("pre").inner_text().splitlines()
    workspace.remove_dataset(EVIL)
    add, *trainings = (words[1:] for line in lines if (words := shlex.split(line, comments=True)))
    monkeypatch.chdir(log.parent)
    cli(*add, "--items", table)
    assert workspace.dataset(EVIL).info.digest == digest
    assert run.id in [cli(*training, "--json")["run"] for training in trainings]

    workspace.rename_run(run.id, "100% of a_b")
    cli("report", EVIL, "--out", tmp_path / "board.tex")
    assert "\n100\\% of a\\_b & 0." in (tmp_path / "board.tex").read_text()
