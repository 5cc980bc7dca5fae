"""What lines a road: the kerbside, and the plots behind the pavement."""

import math
from dataclasses import dataclass, replace

from focusgs_core.sources.street.layout import buildings, colours, furniture, traffic
from focusgs_core.sources.street.layout.greenery import Flora, long_grass
from focusgs_core.sources.street.layout.road import Cover
from focusgs_core.sources.street.layout.things import Frontage


@dataclass(frozen=True)
class Neighbourhood:
    plots: list[str]  # names of the methods below; one that is repeated comes up more often
    flora: Flora
    storeys: int
    bustle: float  # 0 to 1: people, signs and clutter
    parked_share: float
    edge_m: float  # from the kerb to the plots

    def line(self, side: Frontage) -> None:
        rng = side.plan.rng
        self._kerbside(side)
        start = side.start
        while side.stop - start > 8:
            kind = rng.choice(self.plots)
            width = rng.uniform(9, 22) if kind in ("terrace", "garden") else rng.uniform(22, 50)
            stop = side.stop if side.stop - start - width < 8 else start + width
            getattr(self, kind)(replace(side, start=start, stop=stop), (start + stop) / 2, stop - start)
            start = stop

    def terrace(self, plot: Frontage, middle: float, width: float) -> None:
        rng = plot.plan.rng
        plot.cover(Cover.PAVING)
        spot = plot.spot(middle, self.edge_m + rng.choice([0, 0.2, 0.5, rng.uniform(0, 4)]))
        storeys = max(1, round(self.storeys * rng.uniform(0.55, 1.4)))
        buildings.block(spot, width - rng.choice([0.02, 0.02, 3]), storeys, rng.random() < self.bustle)

    def tower(self, plot: Frontage, middle: float, width: float) -> None:
        rng = plot.plan.rng
        plot.cover(rng.choice([Cover.PAVING, Cover.GRASS]))
        set_back = rng.uniform(2, 20)
        spot = plot.spot(middle, self.edge_m + set_back, rng.choice([0, 0, rng.gauss(0, 0.1)]))
        buildings.block(spot, width * rng.uniform(0.7, 0.95), rng.randint(2, 3 * self.storeys), rng.random() < 0.5)
        self._plant(plot, set_back, trees=rng.randint(0, int(set_back / 4)), bushes=rng.randint(0, 6))
        self._enclose(plot, 0.4)

    def garden(self, plot: Frontage, middle: float, width: float) -> None:
        rng, set_back = plot.plan.rng, plot.plan.rng.uniform(3, 11)
        buildings.house(plot.spot(middle + 1.2, self.edge_m + set_back), max(6, min(width - 4.5, 15)))
        replace(plot, stop=plot.start + 3).cover(Cover.PAVING)
        if rng.random() < 0.5:
            traffic.vehicle(plot.spot(plot.start + 1.5, self.edge_m + rng.uniform(2.6, 6), math.pi / 2, True))
        lawn = replace(plot, start=plot.start + 3)
        self._plant(lawn, set_back, trees=rng.randint(0, 2), bushes=rng.randint(1, 4), scale=0.7)
        self.flora.tree(plot.spot(plot.start, self.edge_m + rng.uniform(14, 30)))
        self._enclose(lawn, 0.7)

    def yard(self, plot: Frontage, middle: float, width: float) -> None:
        """A car park in front of a shed."""
        rng, rows = plot.plan.rng, plot.plan.rng.randint(0, 3)
        plot.cover(rng.choice([Cover.CAR_PARK, Cover.CAR_PARK, Cover.CAR_PARK, Cover.PAVING, Cover.DIRT]))
        if rng.random() < 0.8:
            buildings.shed(plot.spot(middle, self.edge_m + 5 + 9 * rows), width * rng.uniform(0.6, 0.95))
        taken = rng.uniform(0.1, 0.85)
        for row in range(rows):
            for along in plot.every(2.7, 0.05):
                spot = plot.spot(along, self.edge_m + 4.5 + 9 * row, rng.choice([-1, 1]) * math.pi / 2, True)
                if rng.random() < taken and spot.distance_m < 75:
                    traffic.vehicle(spot)
        furniture.lamp(plot.spot(middle, self.edge_m + 8), 8, colours.STEEL)
        if rng.random() < 0.4:
            furniture.billboard(plot.spot(plot.start + 1, self.edge_m + 0.5))
        self._plant(plot, 2, trees=rng.randint(0, 2), bushes=rng.randint(0, 4), scale=0.7)
        self._enclose(plot, 0.5)

    def park(self, plot: Frontage, middle: float, width: float) -> None:
        self._plant(plot, 40, trees=int(width / 5), bushes=plot.plan.rng.randint(0, 6))
        self._enclose(plot, 0.3)

    def wood(self, plot: Frontage, middle: float, width: float) -> None:
        rng = plot.plan.rng
        self._plant(plot, 18, trees=int(width / 4), bushes=0, scale=1.2)
        for along in plot.every(4, 0.4):
            height = rng.uniform(1.5, 4.5)
            self.flora.bush(plot.spot(along, self.edge_m + height * 0.7 + rng.uniform(0, 3)), height)
            long_grass(plot.spot(along, self.edge_m + 1, follows_slope=True))

    def field(self, plot: Frontage, middle: float, width: float) -> None:
        rng = plot.plan.rng
        plot.cover(rng.choice([Cover.GRASS, Cover.GRASS, Cover.GRASS, Cover.DIRT]))
        self._plant(plot, 60, trees=rng.randint(0, 1), bushes=rng.randint(0, 2))
        for along in plot.every(rng.uniform(1.5, 8), 0.5):
            long_grass(plot.spot(along, self.edge_m + rng.uniform(1, 5), follows_slope=True))
        self._enclose(plot, 0.3)

    def _plant(self, plot: Frontage, depth: float, trees: int, bushes: int, scale: float = 1.0) -> None:
        rng = plot.plan.rng
        for index in range(trees + bushes):
            spot = plot.spot(rng.uniform(plot.start, plot.stop), self.edge_m + rng.uniform(1.2, depth))
            if index < trees:
                self.flora.tree(spot, scale=scale)
            elif spot.distance_m < 90:
                self.flora.bush(spot, rng.uniform(0.6, 2.2))

    def _enclose(self, plot: Frontage, chance: float) -> None:
        rng = plot.plan.rng
        if rng.random() < chance:
            kind = rng.choice(["hedge", "hedge", "wall", "boards", "railing", "railing"])
            if kind == "hedge":
                self.flora.hedge(plot, self.edge_m + 0.1, rng.uniform(0.7, 2.4))
            else:
                furniture.fence(plot, self.edge_m + 0.2, kind)

    def _kerbside(self, side: Frontage) -> None:
        rng = side.plan.rng
        height, metal = rng.uniform(4, 11), colours.pick(rng, colours.METALS)
        if rng.random() < 0.5 + self.bustle:
            for along in side.every(rng.uniform(18, 38)):
                furniture.lamp(side.spot(along, 0.6), height, metal)
        if rng.random() < 0.25:
            furniture.power_line(side, 0.9)
        if self.edge_m > 2.5 and rng.random() < 0.5:
            species, scale = rng.choice(self.flora.species), rng.uniform(0.55, 1.1)
            for along in side.every(rng.uniform(8, 18), 0.15):
                self.flora.tree(side.spot(along, 1.1), species, scale)
        if rng.random() < 0.12:
            furniture.fence(side, 0.35, rng.choice(["railing", "guard rail"]))
        facing = rng.choice([0, math.pi])
        for along in side.every(6.2, 0.05):
            if rng.random() < self.parked_share:
                traffic.vehicle(side.spot(along, rng.uniform(-1.2, -1), facing + rng.gauss(0, 0.02), True))
            spot = side.spot(along + rng.uniform(-3, 3), rng.uniform(0.5, 0.9))
            if spot.distance_m > 80:
                continue
            luck = rng.random() / (0.25 + self.bustle)
            if luck < 0.4:
                (furniture.sign if luck < 0.2 else furniture.clutter)(spot)
            for _ in range(rng.randint(1, 3) if rng.random() < 0.35 * self.bustle**2 else 0):
                away, turn = rng.uniform(0.6, max(self.edge_m - 0.4, 0.7)), rng.choice([0, math.pi, rng.uniform(0, 6)])
                traffic.pedestrian(side.spot(along + rng.uniform(-2, 2), away, turn))
