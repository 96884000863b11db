package lustre_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/ibprof/ibprof/lustre"
)

func ExampleIntegrator() {
	source := lustre.File{Name: "example", Reader: strings.NewReader(`
put write 1700000420 3000 category=fs_stats filesystem_name=snx1 target=OST0000
put write 1700000410 1000 category=fs_stats filesystem_name=snx1 target=OST0000
`)}
	start := time.Unix(1700000400, 0)
	in, err := lustre.NewIntegrator(lustre.Window{From: start, To: start.Add(20 * time.Second), Step: 10 * time.Second})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := source.Stream(context.Background(), nil, func(r lustre.Record) error { in.Add(r); return nil }); err != nil {
		log.Fatal(err)
	}
	fs := in.Finish().Filesystems[0]
	fmt.Println(fs.Name, fs.Write.Total, fs.Write.PerSecond)
	// Output: snx1 40000 [1000 3000]
}
