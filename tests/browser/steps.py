"""What a visitor does."""

from urllib.parse import urlencode

from benchmarks.browser import settle


def visit(page, address, path="", **query):
    page.goto(f"{address}/{path}?{urlencode(query, doseq=True)}")
    check(page, 0)


def check(page, pause=150):
    settle(page, pause)
    assert not page.locator("[data-testid=stException], [data-testid=stAlertContentError]").all_inner_texts()


def traces(page, n=0):
    return page.locator(".js-plotly-plot").nth(n).evaluate("chart => chart.data.map(trace => trace.name)")


def click_cell(page, table, row, x=150):
    """Tables are drawn on a canvas."""
    canvas = page.get_by_test_id("stDataFrame").nth(table).locator(".dvn-scroller")
    canvas.hover(position={"x": x, "y": 50 + 30 * row})
    canvas.click(position={"x": x, "y": 50 + 30 * row}, delay=50)


def pixel_of(page, row, chart=0):
    """Where a map draws the point of one row."""
    return (
        page.locator(".js-plotly-plot")
        .nth(chart)
        .evaluate(
            """(chart, row) => {
            const trace = chart._fullData.find(trace => trace.customdata.includes(row));
            const n = trace.customdata.indexOf(row), {xaxis, yaxis} = chart._fullLayout;
            const box = chart.getBoundingClientRect();
            return [box.x + xaxis._offset + xaxis.l2p(trace.x[n]), box.y + yaxis._offset + yaxis.l2p(trace.y[n])];
        }""",
            row,
        )
    )
