package main

import (
	"fmt"
	"slices"
	"strings"
)

// samples are by contender.
type samples map[string][]float64

type result struct {
	title, unit string
	charted     bool
	samples     samples
}

func (b *bench) add(r result) { b.results = append(b.results, r) }

func quantile(values []float64, q float64) float64 {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)-1)+0.5)]
}

func figure(value float64) string {
	if value >= 100 || value == float64(int(value)) {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.1f", value)
}

func (r result) heading() string { return strings.TrimSuffix(r.title+", "+r.unit, ", ") }

func header(first string, contenders []*contender) string {
	for _, c := range contenders {
		first += " | " + c.name
	}
	return "| " + first + " |\n" + strings.Repeat("|---", len(contenders)+1) + "|\n"
}

func (b *bench) print() {
	fmt.Print(header("Median (10th to 90th percentile)", b.contenders))
	for _, r := range b.results {
		fmt.Print("| ", r.heading())
		for _, c := range b.contenders {
			fmt.Print(" | ")
			if values := r.samples[c.name]; len(values) > 0 {
				fmt.Print(figure(quantile(values, 0.5)))
				if low, high := figure(quantile(values, 0.1)), figure(quantile(values, 0.9)); low != high {
					fmt.Printf(" (%s–%s)", low, high)
				}
			}
		}
		fmt.Println(" |")
	}
	for _, table := range b.tables {
		fmt.Print("\n", table)
	}
}

// svg draws the medians, one panel for each charted result.
func (b *bench) svg() string {
	const panelWidth, panelHeight, barRoom = 400, 150, 230.0
	var body strings.Builder
	panels := 0
	for _, r := range b.results {
		if !r.charted {
			continue
		}
		x, y := 16+panels%2*panelWidth, 26+panels/2*panelHeight
		panels++
		fmt.Fprintf(&body, `<text x="%d" y="%d" font-weight="bold">%s</text>`+"\n", x, y, strings.ReplaceAll(r.heading(), "`", ""))
		var medians []float64
		for _, c := range b.published() {
			medians = append(medians, quantile(r.samples[c.name], 0.5))
		}
		for i, c := range b.published() {
			top, width, colour := y+12+i*22, barRoom*medians[i]/slices.Max(medians), "#9aa5b1"
			if i == 0 {
				colour = "#1f6feb"
			}
			fmt.Fprintf(&body, `<text x="%d" y="%d">%s</text><rect x="%d" y="%d" width="%.1f" height="16" fill="%s"/><text x="%.1f" y="%d">%s</text>`+"\n",
				x, top+13, c.name, x+84, top, width, colour, float64(x+90)+width, top+13, figure(medians[i]))
		}
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13">`+"\n"+
		`<rect width="100%%" height="100%%" fill="white"/>`+"\n%s</svg>\n", 2*panelWidth, (panels+1)/2*panelHeight+10, &body)
}
