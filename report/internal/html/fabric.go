package html

type fabricView struct{}

func (b *builder) fabric() *section { return &section{} }
