// What a simulated GPU can and cannot show.

const SIMULATION_SHOWS = [
  "That a build has no kernel for the GPU. This is read from the binary that holds the kernel.",
  "That a kernel asks for more shared memory than the GPU has.",
  "Which attention kernel torch or xformers chooses, and when none fits.",
  "Errors of dtype, shape and alignment, under autocast and in the backward pass.",
  "Whether triton and torch.compile can compile for the GPU.",
  "Wrong numbers that come from the calling code or from a triton kernel, in a check that had values.",
];
const SIMULATION_HIDES = [
  "Any number, in a check that had no values. It compared shapes and dtypes alone, and says so.",
  "A fault inside a precompiled kernel, such as a wrong number, an illegal memory access or a hang.",
  "Speed.",
  "Whether cuBLAS and cuDNN have code for the GPU.",
  "Whether your driver is new enough, and anything about several GPUs or Windows.",
];

function simulationView() {
  const list = (title, items) => h("section", h("h2", title), h("ul", items.map((item) => h("li", item))));
  const kinds = [
    ["gpu", "Real GPU", "The kernels ran and their numbers were checked. It outranks a simulation of the same architecture."],
    ["simulated", "Simulated GPU", "The real binaries ran up to each kernel's launch. Any values came from the CPU."],
    ["", "CPU", "The packages install, import and compute on a CPU. It says nothing about any GPU."],
  ];
  return h(
    "div.prose",
    h("h1", "What a simulation cannot show"),
    h("p", "Most failures on a GPU are decided before a kernel runs. So the farm runs the installed packages unchanged, and answers their CUDA calls as the chosen GPU would."),
    h("p", DATA.words.simulated),
    h("div.columns", list("It cannot show", SIMULATION_HIDES), list("It shows", SIMULATION_SHOWS)),
    h("p", "A test that reads a value which the CPU cannot supply “needs a real GPU”, and one that makes a call which the simulator lacks is a “simulator gap”. Neither counts for or against a combination."),
    h("h2", "Three kinds of evidence"),
    h("dl", kinds.map(([look, term, meaning]) => [h("dt", h(`span.pill.works${look && `.${look}`}`, term)), h("dd", meaning)])),
    prose("To test your own GPU, run `torchfarm check` on it."),
  );
}
