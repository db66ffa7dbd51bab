/* Anneals a spin glass on a torus, from sparse couplings. They are made to agree with a hidden
 * state, so the least energy is known: minus the number of bonds.
 *
 *   cc anneal.c $(python -m widrow --includes --libs) -o anneal */
#include <stdio.h>
#include <widrow/widrow.h>

enum { side = 16, units = side * side, bonds = 2 * units, reads = 32 };

static int hidden_spin(int unit) { return unit * unit % 7 < 2 ? 1 : -1; }

int main(void) {
  static int32_t from[bonds], to[bonds];
  static double couplings[bonds], energies[reads];
  static int8_t states[reads * units];
  for (int bond = 0; bond < bonds; ++bond) {
    const int unit = bond / 2;
    from[bond] = unit;
    to[bond] = bond % 2 ? (unit + side) % units : unit - unit % side + (unit + 1) % side;
    couplings[bond] = -hidden_spin(unit) * hidden_spin(to[bond]);
  }

  widrow_model* machine = NULL;
  if (widrow_create("{\"model\": \"BoltzmannMachine\"}", &machine) ||
      widrow_set_ising_f64(machine, NULL, from, to, couplings, units, bonds) ||
      widrow_anneal(machine, states, energies, reads, units, "{\"random_state\": 1}")) {
    puts(widrow_last_error());
    widrow_free(machine);
    return 1;
  }
  widrow_free(machine);

  int best = 0;
  for (int read = 1; read < reads; ++read) best = energies[read] < energies[best] ? read : best;
  int overlap = 0;
  for (int unit = 0; unit < units; ++unit)
    overlap += states[best * units + unit] * hidden_spin(unit);
  printf("least energy %g of a possible %d; overlap with the hidden state %d of %d\n",
         energies[best], -bonds, overlap, units);
  return energies[best] == -bonds && overlap * overlap == units * units ? 0 : 1;
}
