// Naming each kind here keeps it in a static link, and makes it ready before any constructor of
// the host's can ask for it.
#include "models/kinds.hpp"

namespace widrow::detail {

const std::vector<Kind>& kinds() {
  static const std::vector<Kind> all{
      auto_associator_kind(),
      boltzmann_machine_kind(),
      brain_state_in_a_box_kind(),
      hopfield_kind(),
      linear_associator_kind(),
      mlp_kind(),
      mlp_classifier_kind(),
      mlp_regressor_kind(),
      modern_hopfield_kind(),
      perceptron_kind(),
      perceptron_classifier_kind(),
      population_kind(),
      rbf::rbf_classifier_kind(),
      rbf::rbf_network_kind(),
      rbm_kind(),
  };
  return all;
}

}  // namespace widrow::detail
