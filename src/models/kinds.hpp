// Every kind of model. Each is defined by its family, and listed in kinds.cpp.
#pragma once

#include "runtime/kind.hpp"

namespace widrow::detail {

Kind auto_associator_kind();
Kind boltzmann_machine_kind();
Kind brain_state_in_a_box_kind();
Kind hopfield_kind();
Kind linear_associator_kind();
Kind mlp_kind();
Kind mlp_classifier_kind();
Kind mlp_regressor_kind();
Kind modern_hopfield_kind();
Kind perceptron_kind();
Kind perceptron_classifier_kind();
Kind population_kind();
Kind rbm_kind();

namespace rbf {
Kind rbf_classifier_kind();
Kind rbf_network_kind();
}  // namespace rbf

}  // namespace widrow::detail
