package html

import "github.com/ibprof/ibprof/internal/record"

func (b *builder) lustre() *section {
	s := &section{ID: "lustre", Title: "Lustre"}
	b.addQuantities(s, record.KindMount)
	return s
}
