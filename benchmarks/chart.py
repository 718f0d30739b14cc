"""The chart in the docs, from the figures of `peers`."""


def draw(figures, memories, path):
    import matplotlib

    matplotlib.use("svg")
    matplotlib.rcParams |= {
        "svg.fonttype": "none",
        "svg.hashsalt": "memwarden",
        "font.family": "sans-serif",
    }
    from matplotlib import pyplot

    titles = {"write": "Write a turn", "search": f"Search {memories:,} memories"}
    figure, panels = pyplot.subplots(1, 2, figsize=(9, 2.3), layout="constrained")
    for panel, (job, title) in zip(panels, titles.items(), strict=True):
        names = sorted(figures[job], key=lambda name: -figures[job][name]["cpu_ms"])
        colours = ["#2a6f97" if name == "memwarden" else "#b8c2cc" for name in names]
        bars = panel.barh(
            names, [figures[job][name]["cpu_ms"] for name in names], color=colours, height=0.6
        )
        panel.bar_label(bars, fmt="%.1f", padding=3)
        panel.set_title(f"{title} (ms of CPU)", loc="left", fontsize=11)
        panel.spines[["top", "right", "bottom"]].set_visible(False)
        panel.set_xticks([])
        panel.tick_params(left=False)
        panel.margins(x=0.12)
    figure.savefig(path, metadata={"Date": None})
